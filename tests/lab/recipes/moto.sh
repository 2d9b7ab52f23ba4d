# moto, which emulates Route 53, with the Python that runs it.
# reads: steps/conda.sh
source "$recipes/steps/conda.sh"

conda_install python=3.12 pip
# conda-forge's moto is older, and wraps values in CDATA, which Route 53 does not and AWS's SDK cannot read.
"$work/conda/bin/python" -m pip install --quiet moto==5.2.7 flask flask-cors
mv "$work/conda" "$out/python"
