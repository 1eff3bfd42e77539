import csv
import json
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import torch

import mmdds
from mmdds.video.decoding import VideoReader
from mmdds.video.detection import detect_video
from mmdds.video.encoding import video_writer
from mmdds.video.moving_weather import VELOCITIES, MovingWeather
from mmdds.video.true_boxes import read_true_boxes
from mmdds.video.weather_study import study_weather
from tests.commands import refusal, run

TIMES = [Fraction(index * index + 20 * index, 600) for index in range(24)]  # a variable frame rate


def table(path):
    with open(path) as file:
        return {row["condition"]: row for row in csv.DictReader(file)}


def remux(source, target, **options):
    with av.open(source) as reader, av.open(target, "w", options=options) as writer:
        stream = writer.add_stream_from_template(reader.streams.video[0])
        for packet in reader.demux():
            if packet.size:
                packet.stream = stream
                writer.mux(packet)


@pytest.fixture(scope="module")
def clip(scenes, tmp_path_factory):
    path = tmp_path_factory.mktemp("clips") / "clear.mp4"
    with video_writer(path, 96, 96, Fraction(30)) as write:
        for index, time in enumerate(TIMES):
            write(cv2.imread(str(scenes / f"train/images/{index:05}.png"))[..., ::-1], time)
    return path


def test_the_three_tools(clip, trained, tmp_path):
    detector = ["-c", "vres_tiny_scenes", "-r", trained, "--conf", 0.3]
    run("infer-video", *detector, "--input", clip, "--output", tmp_path / "out.mp4")
    frames = next(VideoReader(tmp_path / "out.mp4").batches(99))
    assert (
        frames.times == TIMES
        and np.abs(frames.pixels - next(VideoReader(clip).batches(99)).pixels.astype(int)).max() > 100
    )
    run("infer-videos-to-json", *detector, "--input_dir", clip.parent, "--output_dir", tmp_path, "--top1_only")
    record = json.loads((tmp_path / "clear.json").read_text())
    assert [frame["time_s"] for frame in record["frames"]] == pytest.approx(list(map(float, TIMES)), abs=1e-5)
    assert max(len(frame["detections"]) for frame in record["frames"]) == 1
    run("compute-confidence-drop", "--json_dir", tmp_path, "--clear", "clear", "--output_csv", tmp_path / "table.csv")
    assert float(table(tmp_path / "table.csv")["clear"]["detection_rate"]) > 0.8


def test_odd_sizes_give_video_that_a_browser_plays(tmp_path):
    with video_writer(tmp_path / "odd.mp4", 33, 35, Fraction(25)) as write:
        write(np.full((35, 33, 3), (200, 30, 90), np.uint8), Fraction(0))
    with av.open(tmp_path / "odd.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 34, 36)
    content = (tmp_path / "odd.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")
    np.testing.assert_allclose(
        next(VideoReader(tmp_path / "odd.mp4").batches(1)).pixels[0, 9, 9], (200, 30, 90), atol=4
    )


def test_tags_that_are_not_utf8_are_no_obstacle(clip, tmp_path):
    content = clip.read_bytes()
    assert b"VideoHandler" in content
    (tmp_path / "tagged.mp4").write_bytes(content.replace(b"VideoHandler", "Vidéo caméra".encode("latin-1")))
    assert next(VideoReader(tmp_path / "tagged.mp4").batches(99)).times == TIMES


def test_a_phones_rotation_is_applied(clip, tmp_path):
    content = bytearray(clip.read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = np.array([0, 1 << 16, 0, -1 << 16, 0], ">i4").tobytes()
    (tmp_path / "turned.mp4").write_bytes(content)
    capture = cv2.VideoCapture(str(tmp_path / "turned.mp4"))
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # off by default in OpenCV 4.11
    expected = capture.read()[1][..., ::-1]
    turned, plain = (
        next(VideoReader(path).batches(1)).pixels[0].astype(int) for path in (tmp_path / "turned.mp4", clip)
    )
    assert np.abs(turned - expected).mean() < 2 < np.abs(turned - plain).mean()


def test_the_published_rates_are_reproduced(tmp_path):
    published = dict(Clear=(121, 0.9026), Fog=(100, 0.7057), Snow=(119, 0.7302), Rain=(105, 0.7665), Dark=(0, 0))
    for name, (detected, score) in published.items():
        frames = [dict(detections=[dict(score=score), dict(score=0.51)] * (index < detected)) for index in range(121)]
        (tmp_path / f"v{name}.json").write_text(json.dumps(dict(schema_version=1, conf=0.5, frames=frames)))
    labels = [part for name in published for part in ("--label", f"v{name}={name}")]
    run(
        "compute-confidence-drop",
        "--json_dir",
        tmp_path,
        "--clear",
        "vClear",
        *labels,
        "--output_csv",
        tmp_path / "t.csv",
    )
    rows = table(tmp_path / "t.csv")
    for name, expected in dict(
        Fog=(0.826, 0.1969, 0.583), Snow=(0.983, 0.1724, 0.718), Rain=(0.868, 0.1361, 0.665)
    ).items():
        found = [float(rows[name][key]) for key in ("detection_rate", "confidence_drop", "mean_confidence_with_misses")]
        assert found == pytest.approx(expected, abs=5e-4)
    assert rows["Dark"]["mean_confidence"] == rows["Dark"]["confidence_drop"] == ""
    assert "'video9'; choose from vClear" in refusal(
        "compute-confidence-drop", "--json_dir", tmp_path, "--clear", "video9"
    )


@pytest.mark.parametrize(
    "content",
    [
        [dict(image_id=1, score=0.5)],
        dict(detections=[dict(score=0.5)]),
        dict(frames=[0.5]),
        dict(frames=[dict(index=0)]),
        dict(frames=[dict(detections=None)]),
        dict(frames=[dict(detections=[dict(label=0)])]),
        dict(frames=[dict(detections=[dict(score=90)])]),
    ],
)
def test_other_json_is_not_taken_for_a_record(content, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(content))
    assert "a.json: not a record" in refusal("compute-confidence-drop", "--json_dir", tmp_path, "--clear", "a")


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_cut_off_video_leaves_no_output(suffix, clip, tmp_path):
    remux(clip, whole := tmp_path / f"whole.{suffix}", movflags="+faststart")
    assert sum(len(batch.times) for batch in VideoReader(whole).batches(5)) == 24
    (cut := tmp_path / f"cut.{suffix}").write_bytes(whole.read_bytes()[: whole.stat().st_size * 2 // 3])
    predictor, out = mmdds.build_predictor(lambda images: [[]] * len(images)), tmp_path / "out"
    with pytest.raises(mmdds.InputError, match=rf"cut\.{suffix}: is cut off or damaged: \d+ frames"):
        detect_video(VideoReader(cut), predictor, annotated=out / "a.mp4", record=out / "a.json")
    assert not list(out.iterdir())
    detect_video(VideoReader(cut, allow_truncated=True), predictor, record=out / "a.json")
    assert json.loads((out / "a.json").read_text())["truncated"]


def test_other_files_are_not_videos(scenes, clip, tmp_path):
    (tmp_path / "text.mp4").write_text("hello\n" * 99)
    (tmp_path / "list.mp4").write_text(f"ffconcat version 1.0\nfile {clip}\n")
    for path in (tmp_path / "text.mp4", tmp_path / "list.mp4", scenes / "val/images/00000.png"):
        assert f"{path}: not a video" in refusal(
            "infer-video", "-c", "none", "--input", path, "--output", tmp_path / "a.mp4"
        )


@pytest.mark.parametrize("name", VELOCITIES)
def test_weather_is_coherent_in_time(name, device):
    frames = torch.full((3, 3, 128, 160), 60, dtype=torch.uint8, device=device)
    weather, step = MovingWeather(name, 3, 128, 160, 0, device), 0.2 if name == "fog" else 1 / 30
    clips = weather(frames, [0, step, 7.3])
    assert torch.equal(weather(frames[:1], [step])[0], clips[1]) and not torch.equal(clips[0], clips[1])
    across, down = (round(speed * 128 * step) for speed in VELOCITIES[name][0])
    followed = clips[0, 0].roll((down, across), (0, 1))
    near, far = (
        np.corrcoef(followed[9:, 9:].flatten().cpu(), other[0, 9:, 9:].flatten().cpu())[0, 1] for other in clips[1:]
    )
    assert near > 0.6 and near > far + 0.1


def test_the_weather_table_worked_out_by_hand(tmp_path):
    with video_writer(tmp_path / "dark.mp4", 64, 48, Fraction(10)) as write:
        for index in range(4):
            write(np.zeros((48, 64, 3), np.uint8), Fraction(index, 10))

    def detector(images):  # sure in the dark; in fog less so, and with a false alarm
        foggy = [[0, 0, 10, 10, 0.6, 0], [30, 30, 40, 40, 0.55, 0]]
        return [foggy if image.float().mean() > 5 else [[0, 0, 10, 10, 0.8, 0]] for image in images]

    (tmp_path / "boxes.csv").write_text("\ufeffFrame; x; y; w; h\r\n0;1;1;10;10\r\n\r\n1;1;1;10;10\r\n1;50;1;9;9\r\n")
    boxes = read_true_boxes(tmp_path / "boxes.csv", one_based=True)
    _, fog = study_weather(
        VideoReader(tmp_path / "dark.mp4"), mmdds.build_predictor(detector), tmp_path, ["fog"], true_boxes=boxes
    )
    found = [fog[key] for key in ("confidence_drop", "mean_dds", "precision", "recall")]
    assert found == pytest.approx([0.2, 1 - 0.75 / 2, 2 / 8, 2 / 3])
    assert (VideoReader(tmp_path / "side_by_side.mp4").width, VideoReader(tmp_path / "fog.mp4").width) == (128, 64)
