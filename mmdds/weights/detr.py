"""DETR in the layout of `transformers`, such as hf://facebook/detr-resnet-50."""

from mmdds.datasets.formats.coco import COCO_CATEGORY_IDS
from mmdds.weights.renaming import as_checkpoint, pack_attention, rename

_NO_OBJECT = 91
_RULES = (
    (r"^model\.backbone\.(conv_encoder\.)?model\.", "backbone."),
    (r"^model\.input_projection\.", "neck.convs.0.conv."),
    (r"^model\.query_position_embeddings\.", "query_embedding."),
    (r"^model\.decoder\.layernorm\.", "decoder.post_norm."),
    (r"^model\.", ""),
    (r"\.self_attn_layer_norm\.", ".norms.0."),
    (r"\.encoder_attn_layer_norm\.", ".norms.1."),
    (r"^(encoder\..*)\.final_layer_norm\.", r"\1.norms.1."),
    (r"^(decoder\..*)\.final_layer_norm\.", r"\1.norms.2."),
    (r"\.self_attn\.", ".self_attn.attn."),
    (r"\.encoder_attn\.", ".cross_attn.attn."),
    (r"\.o_proj\.", ".out_proj."),
    (r"(\.mlp)?\.fc1\.", ".ffn.layers.0.0."),
    (r"(\.mlp)?\.fc2\.", ".ffn.layers.1."),
    (r"^class_labels_classifier\.", "bbox_head.fc_cls."),
    (r"^bbox_predictor\.layers\.0\.", "bbox_head.reg_ffn.layers.0.0."),
    (r"^bbox_predictor\.layers\.1\.", "bbox_head.reg_ffn.layers.1."),
    (r"^bbox_predictor\.layers\.2\.", "bbox_head.fc_reg."),
)


def convert_detr(checkpoint: dict) -> dict | None:
    if "class_labels_classifier.weight" not in checkpoint:
        return None
    weights = pack_attention(rename(checkpoint, _RULES))
    for key in ("bbox_head.fc_cls.weight", "bbox_head.fc_cls.bias"):
        # The original has a row for every category id, though eleven ids are never used.
        if len(weights[key]) == _NO_OBJECT + 1:
            weights[key] = weights[key][[*COCO_CATEGORY_IDS, _NO_OBJECT]]
    return as_checkpoint(weights, len(weights["bbox_head.fc_cls.bias"]) - 1)
