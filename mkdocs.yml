site_name: pymanopt-stochastic
site_dir: build/site
use_directory_urls: false  # So that the built site also opens from disk.
exclude_docs: "*.py"
extra_css: [site.css]

theme:
  name: readthedocs
  highlightjs: false  # Pygments colours the code, so the site needs no network.

markdown_extensions:
  - pymdownx.highlight: {noclasses: true}
  - pymdownx.superfences
  - toc: {permalink: true}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: google
            filters: public
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

validation:
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - Getting started:
      - index.md
      - getting-started/solver.md
      - getting-started/text.md
      - getting-started/sample-data.md
  - How to:
      - how-to/choose.md
      - how-to/terms.md
      - how-to/own-manifold.md
      - how-to/pytorch.md
      - how-to/adapt-text.md
      - how-to/explain.md
      - how-to/teach.md
      - how-to/classify-features.md
      - how-to/project.md
      - how-to/gpu.md
      - how-to/scale.md
      - how-to/compare-baselines.md
      - how-to/rerun-the-paper.md
  - Reference:
      - reference/solve.md
      - reference/solver.md
      - reference/sparse-step.md
      - reference/command-line.md
      - reference/input-files.md
      - reference/explanations.md
      - reference/teacher.md
      - reference/model-format.md
      - reference/classifier.md
      - reference/projection.md
      - reference/baselines.md
      - reference/datasets.md
      - reference/development.md
      - API:
          - pymanopt_stochastic: reference/api/pymanopt_stochastic.md
          - stiefel_da: reference/api/stiefel_da.md
          - stiefel_da.baselines: reference/api/stiefel_da.baselines.md
          - stiefel_da.datasets: reference/api/stiefel_da.datasets.md
  - Results:
      - results/untuned.md
      - results/terms.md
      - results/optimizers.md
      - results/speed.md
      - results/pytorch.md
      - results/classifier.md
      - results/command-line.md
      - results/teacher.md
      - results/rotation.md
      - results/projection.md
      - results/paper.md
      - results/machines.md
