-- What changes a reply's price, besides its model and tokens.
ALTER TABLE replies
    ADD COLUMN tier text,
    ADD COLUMN regional boolean NOT NULL DEFAULT false,
    ADD COLUMN web_searches bigint NOT NULL DEFAULT 0;

-- The latest list from `relic prices update`.
CREATE TABLE price_lists (
    -- Random, so that a hub can tell whether its copy is still the latest.
    id bigint PRIMARY KEY,
    as_of text NOT NULL,
    -- A relic_proto::prices::PriceList.
    list text NOT NULL
);
