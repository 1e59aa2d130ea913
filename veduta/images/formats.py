"""Which kind of picture a file holds, judged by its first bytes and its extension."""

import re

HEAD_BYTES = 1032
"""A PDF's header may follow 1024 other bytes."""

_READ = {
    "JPEG": (rb"\xff\xd8\xff", "jpg jpeg jpe jfif mpo"),
    "PNG": (rb"\x89PNG\r\n\x1a\n", "png apng"),
    "TIFF": (rb"II[*+]\x00|MM\x00[*+]", "tif tiff btf ptif"),
    "WebP": (rb"RIFF....WEBP", "webp"),
    "GIF": (rb"GIF8[79]a", "gif"),
    "BMP": (rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\x00\x00\x00", "bmp"),
    "AVIF": (rb"....ftyp(avi[fs]|m[is]f1(....){1,8}?avi[fs])", "avif"),
    "HEIC": (rb"....ftyp(he[iv][cxms]|m[is]f1)", "heic heif hif"),
    "JPEG 2000": (rb"\x00\x00\x00\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51", "jp2 j2k j2c jpc jpf jpx"),
    "Netpbm": (rb"P[1-6]\s+(#[^\r\n]*($|[\r\n])|\d+\s+\d+\s)", "pbm pgm ppm pnm"),
    "PDF": (rb"(\xef\xbb\xbf|\s)*%PDF-", "pdf"),
}
_UNREAD = {
    "camera RAW": (
        rb"II\*\x00....CR\x02|IIR[OS]|IIU\x00|FUJIFILMCCD|....ftypcrx ",
        "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f",
    ),
    "PostScript": (rb"%!PS", "eps ps ai"),
    "Photoshop": (rb"8BPS", "psd psb"),
    "GIMP": (rb"gimp xcf", "xcf"),
    "DjVu": (rb"AT&TFORM", "djvu djv"),
    "JPEG XL": (rb"\x00\x00\x00\x0cJXL ", "jxl"),
    "OpenEXR": (rb"v/1\x01", "exr"),
    "SVG": (rb"<svg", "svg svgz"),
}
_RARE = "dcm dds ecw emf fits hdr icns ico jxr pcd pct pcx pict qoi sid tga wmf"

READABLE = frozenset(_READ)

_KINDS = _UNREAD | _READ  # RAW comes first, since a CR2 file also begins as a TIFF does.
_SIGNATURES = {kind: re.compile(signature, re.DOTALL) for kind, (signature, _) in _KINDS.items()}
_SUFFIXES = {f".{suffix}": kind for kind, (_, suffixes) in _KINDS.items() for suffix in suffixes.split()}
_SUFFIXES |= {f".{suffix}": suffix.upper() for suffix in _RARE.split()}


def kind_by_suffix(suffix: str) -> str | None:
    """The kind of picture that an extension such as ".JPG" claims."""
    return _SUFFIXES.get(suffix.lower())


def kind_by_content(head: bytes, suffix: str) -> str | None:
    """The kind of picture in a file that begins with `head`; None if it holds no picture.

    The extension counts for kinds that are not read, since most RAW files are TIFFs inside. It also tells
    a PDF that begins with junk from a letter or an archive that holds one.
    """
    claimed = kind_by_suffix(suffix)
    for kind, signature in _SIGNATURES.items():
        if signature.match(head):
            return claimed if (kind, claimed) == ("TIFF", "camera RAW") else kind
    if (claimed in READABLE or not suffix) and re.search(rb"%PDF-\d", head):
        return "PDF"
    return None if claimed in READABLE else claimed
