name: elconstraint
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - cyipopt # brings IPOPT and the ipopt executable; everything else comes from pyproject.toml
  - pip
