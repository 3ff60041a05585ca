-- A stored row of it names a file in a folder that is off.
ALTER TABLE sessions ADD COLUMN visited_off boolean NOT NULL DEFAULT false;

-- What is off has changed since the user's stored sessions were last checked for such rows.
ALTER TABLE users ADD COLUMN has_unchecked_visits boolean NOT NULL DEFAULT false;
UPDATE users SET has_unchecked_visits = off_list IS NOT NULL;
