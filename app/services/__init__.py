"""Use cases. One public function is one transaction."""
