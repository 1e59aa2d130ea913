"""How near each way of running DINOv2 comes to PyTorch's float32, and how long it takes on one core.

usage: uv run --with torch --with transformers --with onnx --with onnxruntime \\
    python benchmarks/networks.py PHOTOS... [--images N] [--few N]

The 8-bit kernel sees all the images, and the other ways the first few. Each has 32 x 24 patches.
"""

import peers  # isort: skip  (sets BLAS's environment before NumPy loads)

import argparse
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from veduta import backbones
from veduta.backbones.dino import Dino
from veduta.kernels.deep.patches import unit

GRID = 24, 32
Run = Callable[[np.ndarray], np.ndarray]


def normalised(pixels: np.ndarray) -> np.ndarray:
    return ((pixels / 255 - Dino.mean) / Dino.deviation).astype(np.float32).transpose(2, 0, 1)[None]


def by_veduta(precision: str) -> Run:
    network = backbones.load(replace(backbones.choose("dino"), precision=precision))
    return lambda pixels: network.run([pixels])[0][1]


def by_peers(example: np.ndarray, folder: Path) -> dict[str, Run]:
    import onnxruntime
    import torch
    import transformers
    from onnxruntime.quantization import quantize_dynamic

    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    model = transformers.AutoModel.from_pretrained(backbones.fetch(backbones.choose("dino"))).eval()
    values = torch.from_numpy(normalised(example))
    torch.onnx.export(model, (values,), folder / "float.onnx", input_names=["pixels"], dynamo=False)
    quantize_dynamic(folder / "float.onnx", folder / "int8.onnx", ["MatMul"], True, True)

    def by_onnx(file: str) -> Run:
        (options := onnxruntime.SessionOptions()).intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(folder / file, options, ["CPUExecutionProvider"])
        return lambda pixels: session.run(None, {"pixels": normalised(pixels)})[0][0, 1:]

    return {
        "PyTorch, float32": lambda pixels: model(torch.from_numpy(normalised(pixels)))[0][0, 1:].numpy(),
        "ONNX Runtime, float32": by_onnx("float.onnx"),
        "ONNX Runtime, 8 bits": by_onnx("int8.onnx"),
    }


def measure(run: Run, pictures: list[np.ndarray]) -> tuple[np.ndarray, float]:
    """Return the patches at unit length, and the median seconds."""
    patches, seconds = [], []
    for pixels in pictures:
        began = time.process_time()
        found = run(pixels)
        seconds.append(time.process_time() - began)
        patches.append(unit(found.reshape(np.prod(GRID), -1).astype(np.float32)))
    return np.array(patches), float(np.median(seconds))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, nargs="+")
    parser.add_argument("--images", type=int, default=100)
    parser.add_argument("--few", type=int, default=10)
    given, network = parser.parse_args(), backbones.load(backbones.choose("dino"))
    by_folder = [sorted(folder.iterdir()) for folder in given.photos]
    files = [file for row in zip(*by_folder, strict=False) for file in row][: given.images]
    pictures = [network.pixels(Image.open(file), GRID) for file in files]
    print(peers.machine())
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        others = by_peers(pictures[0], Path(folder))
        reference, seconds = measure(others.pop("PyTorch, float32"), pictures)
        print(f"PyTorch, float32: {seconds:.2f} s")
        for name, run in ({"Veduta, 8 bits": by_veduta(""), "BLAS": by_veduta("float32")} | others).items():
            patches, seconds = measure(run, pictures if name == "Veduta, 8 bits" else pictures[: given.few])
            cosines = (patches * reference[: len(patches)]).sum(2).mean(1)
            print(
                f"{name}: {seconds:.2f} s; mean cosine {cosines.mean():.4f}, worst image {cosines.min():.4f}"
            )


if __name__ == "__main__":
    main()
