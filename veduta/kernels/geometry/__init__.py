"""Find how a query lies in an image: poses, keypoints, an inverted file, matching and RANSAC."""
