"""Libraries' collections, by the IIIF Presentation API in versions 2 and 3, and the Image API."""
