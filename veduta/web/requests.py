"""The body of a search. It names no file: pictures are uploaded, or are the collection's by id."""

from __future__ import annotations

from typing import Annotated, Literal, Self

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, model_validator

Text = Annotated[str, Field(max_length=200)]
Texts = Annotated[list[Text], Field(max_length=20)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Picture(_Strict):
    """An image file in base64, or an indexed image's id. The box is x, y, width and height in its pixels."""

    data: Base64Bytes | None = None
    id: Text | None = None
    box: tuple[float, float, float, float] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.data is None) == (self.id is None):
            raise ValueError("give either `data` or `id`")
        return self


class Mark(_Strict):
    """An earlier match. Without a box, the query's best place in the image is taken."""

    id: Text
    box: tuple[int, int, int, int] | None = None
    mirrored: bool = False
    angle: float = 0


class Options(_Strict):
    """As the flags of `veduta search`."""

    top: int = Field(default=20, ge=1, le=200)
    boxes: int = Field(default=1, ge=1, le=10)
    method: Literal["mkl", "concat", "whitened"] = "mkl"
    features: Texts | None = None
    mirror: bool = False
    rotations: int = Field(default=1, ge=1, le=8)
    min_score: float | None = None
    include: Text | Texts | None = None
    exclude: Text | Texts | None = None
    date: Text | None = None
    where: Text | Texts | None = None
    near: Text | None = None
    exclude_source: bool = False
    all_copies: bool = False


class Search(_Strict):
    query: Picture
    name: Text = "query"
    examples: list[Picture] = Field([], max_length=8)
    mask: Base64Bytes | None = Field(None, description="An image that is dark where the query is ignored.")
    right: list[Mark] = Field([], max_length=200)
    wrong: list[Mark] = Field([], max_length=200)
    options: Options = Options()
    drafts: bool = Field(False, description="Also send the early rankings, each as a line of JSON.")
    session: Text | None = Field(
        None, description="Any secret text. A search cancels its session's last one."
    )
