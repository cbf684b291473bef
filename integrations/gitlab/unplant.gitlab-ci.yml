# Add to .gitlab-ci.yml, and set the CI/CD variable UNPLANT_WHEEL to the URL or path of a Linux wheel.
# To compile a commit instead, set UNPLANT_REPOSITORY, UNPLANT_REVISION, and UNPLANT_IMAGE to rust:1.95.
unplant:
  stage: test
  image: $UNPLANT_IMAGE
  variables:
    UNPLANT_IMAGE: python:3.13-slim
  cache:
    key: unplant-$UNPLANT_REVISION
    paths: [.unplant/]
  before_script:
    - if [ -n "$UNPLANT_WHEEL" ]; then pip install --no-index "$UNPLANT_WHEEL"; else export PATH="$PWD/.unplant/bin:$PATH"; fi
    - command -v unplant || cargo install --locked --root .unplant --git "$UNPLANT_REPOSITORY" --rev "$UNPLANT_REVISION" unplant
  script:
    # The report is kept for review. The second run prints the findings and fails the job from medium up.
    - unplant check conversations/ --format json --fail-on never > unplant.risk.jsonl
    - unplant check conversations/
  artifacts:
    when: always
    access: developer
    expire_in: 1 week
    paths: [unplant.risk.jsonl]
