# The id of a cluster that is installed, and that the Assisted Installer still knows.
terraform import slipway_openshift_installation.edge 5c0e7a52-3f7e-4d0b-9a41-7f1d2c8e6b10
