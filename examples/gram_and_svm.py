"""Write the Gram matrix of a folder that has a folder for each class, and cross-validate an SVM on it.

usage: python gram_and_svm.py CLASSES GRAM.zarr
"""

import sys

from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC

import veduta

classes, out = sys.argv[1:]

gram = veduta.pfm.write_gram(classes, out, c=0.1, words=100, progress=True)
labels = [name.split("/")[0] for name in gram.row.values]
scores = cross_val_score(SVC(kernel="precomputed", C=10), gram.values, labels, cv=3)
print(f"Accuracy: {scores.mean():.0%}")
