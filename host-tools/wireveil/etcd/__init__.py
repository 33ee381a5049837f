"""A thin client of etcd, for the fleet and for the tunnel controllers."""
