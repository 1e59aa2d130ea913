"""The body of a search. It names no file: pictures are uploaded, or are the collection's by id."""

from typing import Annotated, Any, Literal, Self

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, create_model, model_validator

from veduta.options import OPTIONS, Option

MOST_EXAMPLES, MOST_MARKS = 8, 200

Text = Annotated[str, Field(max_length=200)]
Texts = Annotated[list[Text], Field(max_length=20)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Picture(Strict):
    """An image file in base64, or an indexed image's id. The box is x, y, width and height in its pixels."""

    data: Base64Bytes | None = None
    id: Text | None = None
    box: tuple[float, float, float, float] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.data is None) == (self.id is None):
            raise ValueError("give either `data` or `id`")
        return self


class Mark(Strict):
    """An earlier match. Without a box, the query's best place in the image is taken."""

    id: Text
    box: tuple[int, int, int, int] | None = None
    mirrored: bool = False
    angle: float = 0


def _field(option: Option) -> tuple[Any, Any]:
    kind: Any = Literal[option.choices] if option.choices else option.kind
    if option.most_served:
        kind = Annotated[int, Field(ge=1, le=option.most_served)]
    elif kind is str:
        kind = Text | Texts
    return kind | None if option.default is None else kind, Field(option.default, description=option.help)


_SERVED: dict[str, Any] = {name: _field(option) for name, option in OPTIONS.items() if option.served}
Options: Any = create_model("Options", __base__=Strict, **_SERVED)


class Search(Strict):
    query: Picture
    name: Text = "query"
    examples: list[Picture] = Field([], max_length=MOST_EXAMPLES)
    mask: Base64Bytes | None = Field(None, description="An image that is dark where the query is ignored.")
    right: list[Mark] = Field([], max_length=MOST_MARKS)
    wrong: list[Mark] = Field([], max_length=MOST_MARKS)
    options: Options = Options()
    drafts: bool = Field(False, description="Also send the early rankings, each as a line of JSON.")
    session: Text | None = Field(
        None, description="Any secret text. A search cancels its session's last one."
    )
