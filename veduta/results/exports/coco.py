"""Results in the formats of COCO."""

import json
from typing import Any

from veduta.results.files import Target, write_file
from veduta.results.result import Exported, listed
from veduta.text import encodable
from veduta.version import __version__


def write_coco(results: Exported, path: Target, *, detections: bool = False) -> None:
    """Write a COCO data set, with a category for each query, motif or kind, and an annotation for each box.

    Args:
        detections: Write only the list of annotations, which is what pycocotools' `loadRes` reads.
    """
    images: dict[tuple, dict[str, Any]] = {}
    categories, annotations = [], list[dict[str, Any]]()
    for number, result in enumerate(listed(results), 1):
        categories.append({"id": number, "name": encodable(result.name), "provenance": result.provenance})
        for match in result.matches:
            (width, height), box = map(int, match.image_size), [int(value) for value in match.box]
            image = {
                "id": len(images) + 1,
                "file_name": encodable(match.image),
                "width": width,
                "height": height,
            }
            image |= {"page": int(match.page)} if match.page else {}
            image |= {"store": encodable(match.store)} if match.store else {}
            image = images.setdefault((match.store, match.image, match.page), image)
            outline = [float(value) for corner in match.corners for value in corner]
            annotation = {
                "id": len(annotations) + 1,
                "image_id": image["id"],
                "category_id": number,
                "bbox": box,
            }
            annotation |= {
                "area": box[2] * box[3],
                "iscrowd": 0,
                "segmentation": [outline],
                "score": float(match.score),
            }
            judged = {"convincing": bool(match.convincing), "probability": match.probability}
            annotations.append(annotation | judged | {"transform": match.transform})
    info: dict[str, Any] = {"description": "Matches found by Veduta", "version": __version__}
    info["searches"] = [category.pop("provenance") for category in categories]
    whole = {"info": info, "licenses": [], "images": list(images.values()), "categories": categories}
    write_file(
        path,
        json.dumps(annotations if detections else whole | {"annotations": annotations}, indent=2).encode(),
    )
