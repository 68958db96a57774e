"""What `rebut serve` puts round the services: their connections, probes, signals and expiry."""
