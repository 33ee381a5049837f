"""Many sites as one: versions of their configuration, agreed through etcd."""
