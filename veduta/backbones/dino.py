"""DINOv2 (Oquab et al., TMLR 2024), whose class token is the image vector."""

from typing import Any

import numpy as np

from veduta.backbones._pretrained import Pretrained
from veduta.kernels.deep.patches import quantise
from veduta.kernels.learn.fusion import Scale


class Dino(Pretrained):
    default_model, family, model_types = (
        "facebook/dinov2-small",
        "DINOv2",
        ("dinov2", "dinov2_with_registers"),
    )
    mean, deviation = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
    precisions = "int8", "bfloat16", "float32"
    fit_scale = Scale(0.1, 0.016, prior=1 / 3, trusted=np.inf)

    def tokens(self, pixels: Any) -> np.ndarray:
        return quantise(self.model(pixels).last_hidden_state.float().cpu().numpy())


BACKBONE = Dino
