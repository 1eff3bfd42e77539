# COCO 2017: annotations/, train2017/ and val2017/.
_base_ = "_loaders.py"

data_root = "data/coco/"
# fmt: off
metainfo = dict(classes=(
    "person", "bicycle", "car", "motorcycle", "airplane", "bus", "train", "truck", "boat", "traffic light",
    "fire hydrant", "stop sign", "parking meter", "bench", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant",
    "bear", "zebra", "giraffe", "backpack", "umbrella", "handbag", "tie", "suitcase", "frisbee", "skis", "snowboard",
    "sports ball", "kite", "baseball bat", "baseball glove", "skateboard", "surfboard", "tennis racket", "bottle",
    "wine glass", "cup", "fork", "knife", "spoon", "bowl", "banana", "apple", "sandwich", "orange", "broccoli",
    "carrot", "hot dog", "pizza", "donut", "cake", "chair", "couch", "potted plant", "bed", "dining table", "toilet",
    "tv", "laptop", "mouse", "remote", "keyboard", "cell phone", "microwave", "oven", "toaster", "sink",
    "refrigerator", "book", "clock", "vase", "scissors", "teddy bear", "hair drier", "toothbrush"
))
# fmt: on

labels = dict(data_root=data_root, metainfo=metainfo, format="coco")
train_dataloader = dict(
    dataset=dict(labels, ann_file="annotations/instances_train2017.json", data_prefix=dict(img="train2017/"))
)
val_dataloader = dict(
    dataset=dict(labels, ann_file="annotations/instances_val2017.json", data_prefix=dict(img="val2017/"))
)
test_dataloader = val_dataloader
