# Each reference workload in LibTorch against its port to JAX:
#   tools/dev run traindiff suite configs/parity.yaml
variables:
  size: small
timeout: 30m

entries:
  - name: ${workload}
    matrix:
      workload:
        - imagenet_resnet
        - imagenet_vit
        - wmt
        - librispeech_conformer
        - librispeech_deepspeech
        - fastmri
        - ogbg
        - criteo1tb
    compare:
      - ${workload} --size ${size}
      - ${workload}_jax --size ${size}
    options:
      copy-init: true
      perturb-init: true
