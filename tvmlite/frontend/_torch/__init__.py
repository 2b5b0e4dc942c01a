"""Programs from PyTorch. torch reduces them to a small set of ATen ops, which a table converts."""
