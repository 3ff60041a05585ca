-- An invitation ends with the last token of the person that it is for. One made after that is a way back on purpose.
DELETE FROM invites i USING users u
WHERE u.name = i.user_name
  AND NOT EXISTS (SELECT FROM tokens WHERE user_id = u.id AND revoked IS NULL)
  AND (SELECT min(time) FROM audit WHERE action = 'invite' AND detail->>'invite' = i.id)
      < (SELECT max(revoked) FROM tokens WHERE user_id = u.id);
