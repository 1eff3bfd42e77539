"""DDSRNFeatureLoss, forward and backward, against the plain float32 form in the tests."""

import argparse
import sys
import tempfile
from functools import partial
from pathlib import Path

import torch
from timing import DEVICE, photographs, seconds, verdict

import mmdds
from mmdds.ddsrn.network import DDSRNNetwork

sys.path.append(str(Path(__file__).parents[1]))
from tests.references import plain_feature_loss


def measure(loss, restored, clean):
    """Seconds, peak GPU bytes and the gradient."""

    def gradient():
        return torch.autograd.grad(loss(restored, clean), restored)[0]

    elapsed = seconds(gradient, *((10, 3) if DEVICE == "cuda" else (9, 2)))
    if DEVICE == "cuda":
        torch.cuda.reset_peak_memory_stats()
    return elapsed, gradient().flatten(), torch.cuda.max_memory_allocated() if DEVICE == "cuda" else None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", help="default: random weights")
    parser.add_argument("--batch", type=int, default=16 if DEVICE == "cuda" else 4)
    parser.add_argument("--side", type=int, default=256 if DEVICE == "cuda" else 192)
    parser.add_argument("--no-compile", dest="compile", action="store_false")
    args = parser.parse_args()
    with tempfile.NamedTemporaryFile() as file:
        torch.manual_seed(0)
        torch.save(DDSRNNetwork().state_dict(), file.name)
        fast = mmdds.DDSRNFeatureLoss(args.model or file.name, DEVICE, compile=args.compile)
        network = mmdds.load_ddsrn(args.model or file.name, DEVICE)
    images = photographs(args.batch, args.side, args.side).to(DEVICE)
    pair = (mmdds.corrupt(images, "jpeg_compression", 2) / 255).requires_grad_(), images / 255
    plain, ours = (measure(loss, *pair) for loss in (partial(plain_feature_loss, network), fast))
    verdict(
        f"mmdds {ours[0] * 1e3:.1f} ms, plain {plain[0] * 1e3:.1f} ms", plain[0] / ours[0], 2 if DEVICE == "cuda" else 1
    )
    print(
        f"gradient cosine {torch.cosine_similarity(ours[1].double(), plain[1].double(), 0, 1e-30):.4f} (target >= 0.99)"
    )
    if DEVICE == "cuda":
        verdict(
            f"memory: mmdds {ours[2] >> 20} MiB, plain {plain[2] >> 20} MiB", 100 * ours[2] / plain[2], 60, "%", True
        )
