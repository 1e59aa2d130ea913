"""A small DINOv2 of random weights, so that the default search can be tested without a download."""

import json

import numpy as np
from safetensors.numpy import save_file

CHANNELS, PATCH = 64, 14


def random_dino(folder, seed=0):
    rng, block = np.random.default_rng(seed), "encoder.layer.0"
    layers = {
        "embeddings.patch_embeddings.projection": (CHANNELS, 3, PATCH, PATCH),
        **{f"{block}.attention.attention.{name}": (CHANNELS, CHANNELS) for name in ("query", "key", "value")},
        f"{block}.attention.output.dense": (CHANNELS, CHANNELS),
        f"{block}.mlp.fc1": (2 * CHANNELS, CHANNELS),
        f"{block}.mlp.fc2": (CHANNELS, 2 * CHANNELS),
    }
    arrays = {f"{name}.weight": rng.normal(0, 0.1, shape) for name, shape in layers.items()}
    arrays |= {
        f"{name}.weight": np.ones(CHANNELS) for name in ("layernorm", f"{block}.norm1", f"{block}.norm2")
    }
    arrays |= {name.replace("weight", "bias"): np.zeros(len(values)) for name, values in arrays.items()}
    arrays |= {f"{block}.layer_scale{n}.lambda1": np.ones(CHANNELS) for n in (1, 2)}
    arrays["embeddings.cls_token"] = rng.normal(0, 0.1, (1, 1, CHANNELS))
    arrays["embeddings.position_embeddings"] = rng.normal(0, 0.1, (1, 17, CHANNELS))
    folder.mkdir(parents=True, exist_ok=True)
    save_file(
        {name: values.astype(np.float32) for name, values in arrays.items()}, folder / "model.safetensors"
    )
    config = {"model_type": "dinov2", "num_hidden_layers": 1, "num_attention_heads": 1}
    (folder / "config.json").write_text(
        json.dumps(config | {"layer_norm_eps": 1e-6, "use_swiglu_ffn": False})
    )
    return folder
