"""The networks against PyTorch's float32, which is only the reference."""

import numpy as np
import pytest
from PIL import Image

from veduta import backbones
from veduta.kernels.deep.patches import unit
from veduta.storage.manifest import Network

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def transformers():
    return pytest.importorskip("transformers")


def reference(model, network, pixels, **options):
    import torch

    values = ((pixels / 255 - network.mean) / network.deviation).astype(np.float32)
    with torch.inference_mode():
        return model.eval()(torch.from_numpy(values).permute(2, 0, 1)[None], **options)


def cosines(found, expected):
    return (unit(found.reshape(expected.shape).astype(float)) * unit(np.asarray(expected))).sum(-1)


@pytest.mark.parametrize(("precision", "least"), [("float32", 0.9995), ("", 0.98)])
def test_dino(transformers, gallery, precision, least):
    network = backbones.load(Network("dino", "facebook/dinov2-small", precision=precision))
    pixels = network.pixels(gallery.pictures["photos/chelsea.jpg"], (12, 18))
    model = transformers.AutoModel.from_pretrained(network.folder)
    expected = reference(model, network, pixels).last_hidden_state[0]
    ((vector, patches),) = network.run([pixels])
    assert min(cosines(vector, expected[0]), cosines(patches, expected[1:]).mean()) > least


def test_dino_in_8_bits_keeps_the_patches_of_blank_paper(gallery):
    page = Image.new("RGB", (504, 378), "white")
    page.paste(gallery.pictures["photos/chelsea.jpg"].resize((120, 80)), (200, 150))
    found = []
    for precision in ("", "float32"):
        network = backbones.load(Network("dino", "facebook/dinov2-small", precision=precision))
        found.append(network.run([network.pixels(page, (18, 24))])[0][1].astype(float))
    assert cosines(*found).mean() > 0.98


@pytest.mark.parametrize("on_card", [False, True])
def test_dino_with_registers_and_gates_also_by_the_code_for_a_graphics_card(
    transformers, scene, tmp_path, on_card
):
    from veduta.backbones._gpu import OnGraphicsCard

    sizes = {"hidden_size": 48, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 140}
    config = transformers.Dinov2WithRegistersConfig(**sizes, use_swiglu_ffn=True, initializer_range=0.2)
    (model := transformers.Dinov2WithRegistersModel(config)).save_pretrained(tmp_path)
    network = backbones.find("dino")(Network("dino", str(tmp_path)))
    if on_card:
        network.encoder = OnGraphicsCard(network.blocks(), may_halve=False, device="cpu")
    pictures = [network.pixels(scene(n), (6, 13)) for n in range(2)]
    for pixels, (_, patches) in zip(pictures, network.run(pictures), strict=True):
        assert cosines(patches, reference(model, network, pixels).last_hidden_state[0, 5:]).min() > 0.999


def test_siglip(transformers, gallery):
    import torch

    network = backbones.load(backbones.choose("siglip"))
    model = transformers.AutoModel.from_pretrained(network.folder)
    pixels = network.pixels(gallery.pictures["photos/coffee.jpg"], (14, 14))
    expected = reference(model.vision_model, network, pixels, output_hidden_states=True)
    layers = expected.hidden_states[7], expected.hidden_states[9], expected.last_hidden_state
    ((vector, patches),) = network.run([pixels])
    assert cosines(vector, expected.pooler_output[0]) > 0.99
    assert cosines(patches, sum(unit(layer[0].numpy()) for layer in layers)).mean() > 0.97
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file=str(network.folder / "tokenizer.json"))
    ids = tokenizer("a picture of a man, on a horse.").input_ids
    with torch.inference_mode():
        words = model.text_model(torch.tensor([ids + [1] * (64 - len(ids))])).pooler_output[0]
    assert cosines(network.read("A man, on a horse"), words) > 0.9999
