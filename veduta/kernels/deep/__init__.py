"""Work on a backbone's output: its patches, a detector on them, and the boxes that it finds."""

from veduta.kernels.deep.detector import Detector as Detector  # where release 0.2.0's pickles look for it
