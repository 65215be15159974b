-- The network for DuckDB. A relationship to one node is a foreign key, and any other a table.
-- It reads the generator's tables, as Person_nodes and Person_KNOWS_Person.

CREATE TABLE country AS SELECT * FROM Country_nodes;

CREATE TABLE city AS
SELECT n.*, e.dst AS country FROM City_nodes n JOIN City_IS_PART_OF_Country e ON e.src = n.id;

CREATE TABLE tag AS
SELECT n.*, e.dst AS class FROM Tag_nodes n JOIN Tag_HAS_TYPE_TagClass e ON e.src = n.id;

CREATE TABLE person AS
SELECT n.*, e.dst AS city FROM Person_nodes n JOIN Person_IS_LOCATED_IN_City e ON e.src = n.id;

CREATE TABLE post AS
SELECT n.*, author.dst AS creator, place.dst AS country, home.src AS forum
FROM Post_nodes n
JOIN Post_HAS_CREATOR_Person author ON author.src = n.id
JOIN Post_IS_LOCATED_IN_Country place ON place.src = n.id
JOIN Forum_CONTAINER_OF_Post home ON home.dst = n.id
ORDER BY n.id;

CREATE TABLE comment AS
SELECT n.*, author.dst AS creator, place.dst AS country, reply.dst AS parent
FROM Comment_nodes n
JOIN Comment_HAS_CREATOR_Person author ON author.src = n.id
JOIN Comment_IS_LOCATED_IN_Country place ON place.src = n.id
JOIN (FROM Comment_REPLY_OF_Post UNION ALL FROM Comment_REPLY_OF_Comment) reply ON reply.src = n.id
ORDER BY n.id;

CREATE TABLE message AS
SELECT id, creationDate, browserUsed, length, creator, country FROM post
UNION ALL
SELECT id, creationDate, browserUsed, length, creator, country FROM comment;

-- Each friendship is here from both of its ends.
CREATE TABLE knows AS
SELECT src AS person, dst AS friend FROM Person_KNOWS_Person
UNION ALL
SELECT dst, src FROM Person_KNOWS_Person;

CREATE TABLE interest AS SELECT src AS person, dst AS tag FROM Person_HAS_INTEREST_Tag;
CREATE TABLE membership AS SELECT src AS forum, dst AS person FROM Forum_HAS_MEMBER_Person;

CREATE TABLE likes AS
SELECT src AS person, dst AS message
FROM (FROM Person_LIKES_Post UNION ALL FROM Person_LIKES_Comment);

CREATE TABLE message_tag AS
SELECT src AS message, dst AS tag FROM (FROM Post_HAS_TAG_Tag UNION ALL FROM Comment_HAS_TAG_Tag);

ALTER TABLE country ADD PRIMARY KEY (id);
ALTER TABLE city ADD PRIMARY KEY (id);
ALTER TABLE tag ADD PRIMARY KEY (id);
ALTER TABLE person ADD PRIMARY KEY (id);
ALTER TABLE post ADD PRIMARY KEY (id);
ALTER TABLE comment ADD PRIMARY KEY (id);
ALTER TABLE message ADD PRIMARY KEY (id);

ANALYZE;
