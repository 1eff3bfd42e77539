"""RT-DETRv2 in the authors' layout (whole or the backbone alone) and in that of `transformers`."""

import re

from mmdds.weights.renaming import Rules, as_checkpoint, pack_attention, rename

_DERIVED = re.compile(r"anchors$|valid_mask$|points_scale$")

_TRANSFORMERS_TO_OFFICIAL: Rules = (
    (r"^model\.", ""),
    (r"\.convolution\.", ".conv."),
    (r"\.normalization\.", ".norm."),
    (r"^backbone\.model\.embedder\.embedder\.(\d)", lambda m: f"backbone.conv1.conv1_{int(m[1]) + 1}"),
    (r"^backbone\.model\.encoder\.stages\.(\d)\.layers\.", r"backbone.res_layers.\1.blocks."),
    (r"\.layer\.(\d)\.", lambda m: f".branch2{'abc'[int(m[1])]}."),
    (r"\.shortcut(\.1)?\.", ".short."),
    (r"^(en|de)coder_input_proj\.(\d)\.(\d)", lambda m: f"{m[1]}coder.input_proj.{m[2]}.{('conv', 'norm')[int(m[3])]}"),
    (r"^encoder\.aifi\.", "encoder.encoder."),
    (r"^decoder\.layers\.", "decoder.decoder.layers."),
    (r"^enc_output\.(\d)", lambda m: f"enc_output.{('proj', 'norm')[int(m[1])]}"),
    (r"^(enc_|denoising_)", r"decoder.\1"),
    (r"^(decoder\.)?class_embed\.", "decoder.dec_score_head."),
    (r"^(decoder\.)?bbox_embed\.", "decoder.dec_bbox_head."),
    (r"\.self_attn_layer_norm\.", ".norm1."),
    (r"\.encoder_attn_layer_norm\.", ".norm2."),
    (r"^(encoder\..*)\.final_layer_norm\.", r"\1.norm2."),
    (r"\.final_layer_norm\.", ".norm3."),
    (r"\.encoder_attn\.", ".cross_attn."),
    (r"\.o_proj\.", ".out_proj."),
    (r"(\.mlp)?\.fc(\d)\.", r".linear\2."),
)
_BACKBONE: Rules = (
    (r"conv1\.conv1_(\d)\.(conv|norm)\.", lambda m: f"stem.{3 * int(m[1]) - 3 + (m[2] == 'norm')}."),
    (r"res_layers\.(\d)\.blocks\.", lambda m: f"layer{int(m[1]) + 1}."),
    (r"\.branch2([abc])\.(conv|norm)\.", lambda m: f".{m[2].replace('norm', 'bn')}{'abc'.index(m[1]) + 1}."),
    (r"\.short(\.conv)?\.(conv|norm)\.(\w+)$", lambda m: f".downsample.{1 + (m[2] == 'norm')}.{m[3]}"),
)
_ENCODER_AND_DECODER: Rules = (
    (r"^encoder\.encoder\.0\.layers\.0\.", "encoder.attention."),
    (r"^encoder\.", "neck."),
    (r"^decoder\.(decoder\.)?", "bbox_head."),
    (r"\.enc_output\.", ".enc_"),
    (r"\.norm\.", ".bn."),
)


def convert_rtdetr(checkpoint: dict) -> dict | None:
    """The averaged weights are taken where a checkpoint has them, as the authors do."""
    ema = checkpoint.get("ema")
    weights = ema.get("module") if isinstance(ema, dict) else checkpoint.get("model", checkpoint)
    if not isinstance(weights, dict):
        return None
    if "conv1.conv1_1.conv.weight" in weights:
        return dict(state_dict=rename(weights, _BACKBONE))
    if "model.enc_score_head.bias" in weights:
        weights = pack_attention(rename(weights, _TRANSFORMERS_TO_OFFICIAL))
    if "decoder.enc_score_head.bias" not in weights:
        return None
    stored = {key: value for key, value in weights.items() if not _DERIVED.search(key)}
    return as_checkpoint(
        rename(stored, (*_BACKBONE, *_ENCODER_AND_DECODER)), len(weights["decoder.enc_score_head.bias"])
    )
