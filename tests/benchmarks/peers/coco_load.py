"""Prints [seconds, images, objects] of pycocotools' reading a file. Usage: FILE"""

import json
import sys
import time
from contextlib import redirect_stdout

from pycocotools.coco import COCO


def main(path):
    start = time.perf_counter()
    with redirect_stdout(sys.stderr):
        coco = COCO(path)
    print(json.dumps([time.perf_counter() - start, len(coco.imgs), len(coco.anns)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
