mode: Audit
