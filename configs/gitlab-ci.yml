# A gate for GitLab. Copy it into .gitlab-ci.yml, and set TRAINDIFF_WHEEL to a release's wheel.
reproducible:
  image: python:3.12
  script:
    - pip install -r requirements.txt "$TRAINDIFF_WHEEL"
    - >-
      traindiff check --baseline baselines/
      --junit traindiff.xml --markdown traindiff.md --html traindiff.html
      -- python train.py
  artifacts:
    when: always
    expose_as: traindiff
    paths: [traindiff.md, traindiff.html]
    reports:
      junit: traindiff.xml
