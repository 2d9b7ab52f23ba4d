# The checker of GitHub's workflows.
# reads: steps/conda.sh
source "$recipes/steps/conda.sh"

conda_install --no-deps actionlint=1.7.12
cp -L "$work/conda/bin/actionlint" "$out"
