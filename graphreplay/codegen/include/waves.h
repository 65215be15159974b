// One breadth-first BFS from many seeds, which keeps what it walks so that another can go back
// along just that. Nodes are named by their rows in the BFS's own table.

namespace waves {

constexpr u32 NO_ROW = ~0u;

struct Reach {
  u64 node;
  u64 arrival;  // The complement of the first hop that counts as ending here.
  u64 links;    // How many arcs lead back from here; after `link`, where their list ends.
  u32 first_link;
  u32 depth;
  u32 touched;
  // The tree of first visits, by which an undirected BFS tells which seeds it returns to.
  u32 root, branch;  // A seed has NO_ROW for both, and its neighbours for the second.
  u32 cyclic;        // For a seed, one of its branches that holds a cycle.
  u32 returns;

  FN i64 hop() const { return ~arrival; }
};

// A relationship, the first time that it was walked.
struct Arc {
  u64 edge;
  u32 tail, head;
  u32 level;  // The hop at which the first of a series of waves took it.
};

// A row of the queue: a node, and one range of the ways on from it.
struct Front {
  u32 shift, near;
  u32 range;
};

struct Way {
  u64 edge, far;
  u32 level;
};

FN const Reach* reach_of(const Buffer<Reach>& nodes, u64 epoch, u64 node) {
  return find(nodes, epoch, scrambled(node), [&](const Reach& row) { return row.node == node; });
}

// Where a BFS can go: over stored adjacency,

template <u32 ADJ_LISTS> struct Along {
  const AdjacencyList* adj_lists;

  FN void queue_up(Run run, const Buffer<Front>& queue, Cursor& cursor, u64 node, u32 row) const {
    push_edges(run, queue, cursor, adj_lists, ADJ_LISTS, node, [&](Front& front, u32 adj_list) {
      front.near = row;
      front.range = adj_list;
    });
  }

  FN bool take(const Front& from, u32 at, const Reach& near, Way& way) const {
    const AdjacencyList& adj_list = adj_lists[ADJ_LISTS > 1 ? from.range : 0];
    way = {adj_list.edge(at), adj_list.far(at), near.depth + 1};
    return !adj_list.repeats((u32)near.node, way.far);
  }
};

// or back along the arcs of an earlier BFS.

struct Back {
  const Buffer<Reach>& nodes;
  const Buffer<Arc>& arcs;

  FN void queue_up(Run run, const Buffer<Front>& queue, Cursor& cursor, u64 node, u32 row) const {
    const Reach* const before = reach_of(nodes, run.launch.epoch, node);
    if (!before) return;
    if (Front* front = push(run, queue, cursor, before->first_link, (u32)before->links)) {
      front->near = row;
      front->range = before - nodes.rows;
    }
  }

  FN bool take(const Front& from, u32 at, const Reach&, Way& way) const {
    const Arc& arc = arcs.rows[((const u32*)arcs.index)[at]];
    way = {arc.edge, nodes.rows[arc.tail ^ arc.head ^ from.range].node, arc.level};
    return true;
  }
};

// The lists that Back reads are made by a counting sort. The BFS counts, and these two finish.

FN void make_room(Reach& row, u64& used) {
  row.links = row.first_link = reserve(&used, 0, (u32)row.links);
}

template <bool BOTH_WAYS> FN void link(const Buffer<Reach>& nodes, const Buffer<Arc>& arcs, u32 at) {
  const Arc& arc = arcs.rows[at];
  u32* const lists = (u32*)arcs.index;
  lists[fetch_add(&nodes.rows[arc.head].links, 1)] = at;
  if (BOTH_WAYS && arc.tail != arc.head) lists[fetch_add(&nodes.rows[arc.tail].links, 1)] = at;
}

FN void flag(u32& word) {
  if (!load(&word)) set_bits(&word, 1);
}

template <bool BOTH_WAYS, class Ways> struct MultiSourceBfs {
  Run run;
  const Buffer<Reach>& nodes;
  u64& node_count;
  const Buffer<Front>& queue;
  Cursor& cursor;
  const Buffer<Arc>& arcs;
  u64& arc_count;
  Ways ways;
  i64 least_hops, most_hops;
  bool linked;

  FN void seed(u64 node) const { visit(node, 0, NO_ROW, NO_ROW); }

  // `allowed(tail, edge, head, hop, level)` says whether an arc may be taken.
  template <class Allowed> FN void step(const Front& from, u32 at, Allowed allowed) const {
    Reach& tail = nodes.rows[from.near];
    const u32 hop = tail.depth + 1;
    Way way;
    if (!ways.take(from, at, tail, way)) return;
    if (!allowed(tail.node, way.edge, way.far, hop, way.level)) return;
    const u32 root = tail.depth ? tail.root : from.near;
    const Found<Reach> found = visit(way.far, hop, root, branch_of(tail));
    if (!found.row) return;
    Reach& head = *found.row;
    flag(tail.touched);
    flag(head.touched);

    // If both ends can take a relationship, it belongs to the shallower, or else the lesser.
    const bool behind = BOTH_WAYS && head.depth < tail.depth;
    const bool beside = BOTH_WAYS && head.depth == tail.depth && head.node < tail.node;
    const bool taken =
        (behind || beside) && allowed(head.node, way.edge, tail.node, head.depth + 1, way.level);
    const bool ends = least_hops <= 1 || (hop >= least_hops && !(behind && taken));
    if (ends && load(&head.arrival) < ~(u64)hop) raise_to(&head.arrival, ~(u64)hop);
    if (taken) return;

    if (BOTH_WAYS && !found.fresh) note_cycle(tail, head);
    if (Arc* arc = append(run, arcs, arc_count)) {
      *arc = {way.edge, from.near, (u32)(&head - nodes.rows), way.level};
    }
    if (linked) fetch_add(&head.links, 1);
    if (linked && BOTH_WAYS && &head != &tail) fetch_add(&tail.links, 1);
  }

  FN Found<Reach> visit(u64 node, u32 depth, u32 root, u32 branch) const {
    const u64 arrival = depth && depth >= least_hops ? ~(u64)depth : 0;
    const Found<Reach> found = find_or_add(
        run, nodes, node_count, run.launch.epoch, scrambled(node),
        [&](const Reach& row) { return row.node == node; },
        [&](Reach& row) { row = {node, arrival, 0, 0, depth, depth > 0, root, branch, NO_ROW, 0}; });
    if (found.fresh && depth < most_hops) {
      ways.queue_up(run, queue, cursor, node, found.row - nodes.rows);
    }
    return found;
  }

  FN u32 branch_of(const Reach& row) const { return row.depth == 1 ? &row - nodes.rows : row.branch; }
  FN Reach& seed_of(Reach& row) const { return row.depth ? nodes.rows[row.root] : row; }

  // A BFS returns to a seed that is joined to another, or that would outlast the removal of leaves
  // from what was walked: it lies on a cycle, or between two. Each edge outside the tree tells.
  FN void note_cycle(Reach& a, Reach& b) const {
    Reach& seed = seed_of(a);
    if (&seed != &seed_of(b) || !a.depth || !b.depth || branch_of(a) != branch_of(b)) {
      flag(seed.returns);
      flag(seed_of(b).returns);
    } else if (&a != &b && !load(&seed.returns)) {
      const u32 other = swap_if(&seed.cyclic, NO_ROW, branch_of(a));
      if (other != NO_ROW && other != branch_of(a)) flag(seed.returns);
    }
  }
};

static_assert(sizeof(Reach) == 56 && sizeof(Arc) == 24 && sizeof(Front) == 12);

}  // namespace waves
