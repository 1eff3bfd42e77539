"""Arguments that several subcommands share."""

import argparse


def add_dds_thresholds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--score-threshold", type=float, default=0.25, help="DDS ignores lower scores (default: 0.25)")
    parser.add_argument("--degraded-threshold", type=float, help="another threshold for the degraded side")
    parser.add_argument("--iou-threshold", type=float, default=0.05, help="the least IoU of a match (default: 0.05)")
