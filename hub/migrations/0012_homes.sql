-- The spellings of the machine's home folder, which tell what `~` means in a sharing rule.
ALTER TABLE machines ADD COLUMN homes text[] NOT NULL DEFAULT '{}';
