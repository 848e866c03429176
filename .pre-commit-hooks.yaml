# require_serial: the tool spreads files over the cores itself.
- id: trt-codemod
  name: trt-codemod
  description: Rewrite PyTorch code that TensorRT rejects or gets wrong.
  entry: trt-codemod apply --force-exclude --require-tracked-helpers
  language: python
  types: [python]
  require_serial: true
- id: trt-codemod-check
  name: trt-codemod check
  description: Report PyTorch code that TensorRT rejects or gets wrong.
  entry: trt-codemod check --force-exclude --require-tracked-helpers
  language: python
  types: [python]
  require_serial: true
