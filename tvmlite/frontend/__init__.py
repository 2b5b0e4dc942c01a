"""Programs from elsewhere: ONNX and PyTorch models, and Relay's text. Users reach them through `relay`."""

__all__: list[str] = []
