# mixspec's libraries with CHOLMOD. Then, in this environment: pip install .
name: mixspec
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - scikit-sparse>=0.5
  - cvxopt
  - scipy
  - pip
