"""Every JSON type, warning code and rule id. Keys are public: add to them, and never rename or remove one."""
