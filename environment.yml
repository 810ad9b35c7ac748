# In this folder: conda env create -f environment.yml && conda activate wtsne
name: wtsne
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python >=3.11
  - bokeh >=3.6,<4
  - chardet >=7.4
  - dask >=2026.7
  - filelock >=4.1
  - leidenalg >=0.12
  - matplotlib-base >=3.9
  - netcdf4 >=1.7.2
  - numba >=0.62,<0.69
  - numpy >=2.0.2
  - pandas >=2.2.3
  - pot >=0.9.5
  - psutil >=6.0
  - pyarrow >=18
  - python-calamine >=0.4,<0.13
  - python-igraph >=1.0
  - pyyaml >=6
  - scikit-learn >=1.7
  - scipy >=1.14
  - threadpoolctl >=3.5
  - tqdm >=4.66
  - xarray >=2026.7
  - zarr >=3.1.6
  # Extras and tests
  - anndata >=0.12
  - dask-jobqueue >=0.9
  - hypothesis >=6.100
  - openpyxl >=3.1
  - opentsne >=1.0.2
  - pytest >=8
  - pip
  - pip: # also brings pyreadstat, of which conda-forge's build is too old
      - --editable .[test]
