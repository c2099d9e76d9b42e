site_name: parcelca
strict: true
use_directory_urls: false  # The site opens from disk.
theme:
  name: readthedocs
  highlightjs: false  # It would be fetched from the web.

nav:
  - index.md
  - study-file.md
  - inputs.md
  - demand.md
  - homes.md
  - workshop.md
  - fitted.md
  - models.md
  - results.md
  - metrics.md
  - experiments.md
  - python.md
  - reference.md
  - accuracy.md
  - performance.md
  - architecture.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

plugins:
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            heading_level: 3
            inherited_members: true
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
