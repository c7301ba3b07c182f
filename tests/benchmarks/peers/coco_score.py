"""Prints [seconds, the twelve figures].
Usage: pycocotools|faster-coco-eval bbox|segm TRUTH RESULTS"""

import json
import sys
import time
from contextlib import redirect_stdout


def main(library, kind, truth_path, results_path):
    if library == "pycocotools":
        from pycocotools.coco import COCO
        from pycocotools.cocoeval import COCOeval
    else:
        from faster_coco_eval import COCO
        from faster_coco_eval import COCOeval_faster as COCOeval

    start = time.perf_counter()
    with redirect_stdout(sys.stderr):
        truth = COCO(truth_path)
        evaluation = COCOeval(truth, truth.loadRes(results_path), kind)
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    print(json.dumps([time.perf_counter() - start, list(evaluation.stats[:12])]))


if __name__ == "__main__":
    main(*sys.argv[1:])
