# `make docs` builds the site. docs/site/pages.py supplies its pages and their order.
site_name: tvmlite
docs_dir: docs/site
exclude_docs: |
  /*.py
  __pycache__/
site_dir: build/site
hooks: [docs/site/pages.py]
use_directory_urls: false
strict: true
validation:
  absolute_links: warn
  anchors: warn
  unrecognized_links: warn
theme:
  name: material
  font: false  # Or each page would fetch fonts from the network.
  features: [content.code.copy, navigation.footer, navigation.indexes, navigation.prune, navigation.tabs]
extra_css: [style.css]
plugins:
  - search:
      separator: '[\s\-.,:()=\[\]]+'
markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      # The anchors that a repository browser makes, so that one link serves both.
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}
