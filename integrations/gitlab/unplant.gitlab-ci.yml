# Add to .gitlab-ci.yml, and set the CI/CD variables UNPLANT_REPOSITORY and UNPLANT_REVISION.
unplant:
  stage: test
  image: rust:1.95
  cache:
    key: unplant-$UNPLANT_REVISION
    paths: [.unplant/]
  before_script:
    - export PATH="$PWD/.unplant/bin:$PATH"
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
