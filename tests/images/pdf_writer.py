"""Small PDFs, built object by object."""

import io
import zlib

import pikepdf
from pikepdf import Dictionary, Name


class Writer:
    def __init__(self):
        self.pdf = pikepdf.new()

    def stream(self, data, size, **entries):
        usual = {"Subtype": Name.Image, "Width": size[0], "Height": size[1], "BitsPerComponent": 8}
        return self.pdf.make_stream(data, **(usual | entries))

    def picture(self, image, **entries):
        image.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=95)
        colour = {"ColorSpace": Name.DeviceRGB, "Filter": Name.DCTDecode}
        return self.stream(buffer.getvalue(), image.size, **colour, **entries)

    def soft_mask(self, image):
        data = zlib.compress(image.convert("L").tobytes())
        return self.stream(data, image.size, ColorSpace=Name.DeviceGray, Filter=Name.FlateDecode)

    def stencil(self, image):
        return self.stream(image.convert("1").tobytes(), image.size, ImageMask=True, BitsPerComponent=1)

    def _drawing(self, placed, over=""):
        """`placed` has each object with its x, y, width and height in points."""
        steps = [f"q {w} 0 0 {h} {x} {y} cm /I{n} Do Q" for n, (_, (x, y, w, h)) in enumerate(placed)]
        objects = Dictionary({f"/I{n}": thing for n, (thing, _) in enumerate(placed)})
        return " ".join([*steps, over]).encode(), Dictionary(XObject=objects)

    def form(self, thing):
        """A unit square that the object fills."""
        content, resources = self._drawing([(thing, (0, 0, 1, 1))])
        return self.pdf.make_stream(content, Subtype=Name.Form, BBox=[0, 0, 1, 1], Resources=resources)

    def annotation(self, kind, rect, thing, **entries):
        look = Dictionary(N=self.form(thing))
        return self.pdf.make_indirect(Dictionary(Subtype=kind, Rect=rect, F=4, AP=look, **entries))

    def page(self, size, placed=(), over="", **entries):
        content, resources = self._drawing(placed, over)
        page = self.pdf.add_blank_page(page_size=size)
        page.Contents, page.Resources = self.pdf.make_stream(content), resources
        for key, value in entries.items():
            page[f"/{key}"] = value

    def save(self, path):
        self.pdf.save(path, compress_streams=False, stream_decode_level=pikepdf.StreamDecodeLevel.none)
        return path
