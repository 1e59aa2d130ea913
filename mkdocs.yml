site_name: Veduta
site_description: Find a sketch, painting, old photo or map inside a large image collection
use_directory_urls: false  # so that the built pages also open from a folder

theme:
  name: material
  font: false  # the manual loads nothing from other hosts
  features: [content.code.copy, navigation.footer, navigation.sections]

hooks: [docs/hooks.py]
exclude_docs: |
  hooks.py
  __pycache__/

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            # One entry of a docstring may describe several arguments, as in "include, exclude".
            docstring_options: {warn_missing_types: false, warn_unknown_params: false}
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false

markdown_extensions:
  - def_list
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

validation:
  absolute_links: warn
  anchors: warn
  omitted_files: warn
  unrecognized_links: warn

nav:
  - Veduta: index.md
  - Tutorial: tutorial.md
  - How-to guides:
      - how-to/install.md
      - how-to/archives.md
      - how-to/libraries.md
      - how-to/search.md
      - how-to/steering.md
      - how-to/figures.md
      - how-to/discover.md
      - how-to/study.md
      - how-to/browser.md
      - how-to/notebook.md
      - how-to/clusters.md
      - how-to/classify.md
      - how-to/own-feature.md
  - Reference:
      - reference/commands.md
      - reference/options.md
      - reference/python.md
      - reference/json-api.md
      - reference/inputs.md
      - reference/catalogues.md
      - reference/results.md
      - reference/features.md
      - reference/store.md
  - Explanation:
      - explanation/methods.md
      - explanation/geometry.md
      - explanation/figures.md
      - explanation/discovery.md
      - explanation/findings.md
      - explanation/hashing.md
      - explanation/pfm.md
      - explanation/quality.md
      - explanation/performance.md
      - explanation/scaling.md
      - explanation/architecture.md
      - explanation/papers.md
  - Glossary: glossary.md
  - Changelog: changelog.md
  - Contributing: contributing.md
