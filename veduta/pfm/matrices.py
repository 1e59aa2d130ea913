"""The pipeline's Gram matrices, within reach of this package's lazy names."""

from veduta.pipeline.classify.gram_files import write_gram as write_gram
from veduta.pipeline.classify.grams import gram as gram
