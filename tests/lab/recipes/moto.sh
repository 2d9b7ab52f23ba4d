# moto, which emulates Route 53, with the Python that runs it.
# reads: steps/conda.sh
source "$recipes/steps/conda.sh"

conda_install moto=5.1.22 python=3.12
mv "$work/conda" "$out/python"
