from collections.abc import Sequence

from mmdds.cli import command_parser
from mmdds.collector import preload
from mmdds.files import writable_folder, write_csv


def main(argv: Sequence[str]) -> None:
    parser = command_parser("predict-dds")
    parser.add_argument("reference", help="an image, or a folder")
    parser.add_argument("degraded", help="its degraded copy, or a folder with the same names")
    parser.add_argument("--model", required=True, metavar="CHECKPOINT", help="DDSRN's weights")
    parser.add_argument("--out", metavar="DIR", help="for scores.csv and pictures of the degradation and saliency maps")
    parser.add_argument("--device")
    args = parser.parse_args(argv)
    preload("torch")
    from mmdds.ddsrn.checkpoint import load_tuned_ddsrn
    from mmdds.evaluation.predicted_dds import pair_files, predict_dds
    from mmdds.ops.transfer import pick_device

    out, pairs = writable_folder(args.out) if args.out else None, pair_files(args.reference, args.degraded)
    scores = {}
    for name, score in predict_dds(load_tuned_ddsrn(args.model, pick_device(args.device)), pairs, out):
        scores[name] = score
        print(f"{score:.4f}  {name}")
    if len(scores) > 1:
        print(f"{sum(scores.values()) / len(scores):.4f}  mean of {len(scores)}")
    if out:
        write_csv(out / "scores.csv", [dict(image=name, predicted_dds=score) for name, score in scores.items()])
