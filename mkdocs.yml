site_name: etaproof
use_directory_urls: false # so that the site also opens from a folder
theme:
  name: mkdocs
  highlightjs: false # it would load from the network
hooks: [docs/mathml.py]
exclude_docs: |
  *.py
  __pycache__/
validation: { omitted_files: warn, unrecognized_links: warn, anchors: warn }
nav:
  - Home: index.md
  - Tutorials: [tutorials/validate.md, tutorials/document.md, tutorials/teach.md]
  - Manual:
      - checking.md
      - saved-answers.md
      - auditing.md
      - diagnostics.md
      - run-files.md
      - estimating.md
      - models.md
      - data.md
      - solving.md
      - explaining.md
      - teaching.md
      - proofs.md
      - numerics.md
  - Derivations:
      - derivations/scalar.md
      - derivations/shrinkage.md
      - derivations/matrix.md
      - derivations/linear.md
      - derivations/correlation.md
      - derivations/bolus.md
      - derivations/compartments.md
      - derivations/likelihood.md
      - derivations/cautions.md
  - Reference: [commands.md, api.md, faults.md, shrinkage.md]
  - Project: [speed.md, digits.md, development.md, mutation.md]
