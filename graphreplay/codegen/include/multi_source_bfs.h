// One breadth-first search from many seeds together, for GFQL's chains, which need sets and not
// paths. It keeps a hash table of the nodes reached and a list of the arcs walked, so that a later
// BFS can go back along just those. Pruning then costs what the forward pass touched, even where
// that ends at a hub. Nodes are named by their rows in the BFS's own table.
//
// An undirected BFS must tell whether it returns to a seed other than by the way it left. Each node
// remembers its seed and its first step, so every edge outside that tree shows either two seeds
// that are joined or a branch with a cycle. That spares finding components and peeling leaves.

namespace bfs {

constexpr u32 NO_ROW = ~0u;

struct NodeState {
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
  u32 level;  // The hop at which the first of a series of searches took it.
};

// A row of the queue: a node, and one range of its edges.
struct FrontierRow {
  u32 shift, tail;
  u32 range;
};

struct Step {
  u64 edge, neighbour;
  u32 level;
};

FN const NodeState* find_node(const Buffer<NodeState>& nodes, u64 epoch, u64 node) {
  return find(nodes, epoch, mix_bits(node), [&](const NodeState& row) { return row.node == node; });
}

// Where a BFS can go: over stored adjacency,

template <u32 ADJ_LISTS> struct StoredEdges {
  const AdjacencyList* adj_lists;

  FN void enqueue(Run run, const Buffer<FrontierRow>& queue, Cursor& cursor, u64 node,
                  u32 row) const {
    push_edges(run, queue, cursor, adj_lists, ADJ_LISTS, node,
               [&](FrontierRow& pushed, u32 adj_list) {
                 pushed.tail = row;
                 pushed.range = adj_list;
               });
  }

  FN bool read(const FrontierRow& from, u32 at, const NodeState& tail, Step& next) const {
    const AdjacencyList& adj_list = adj_lists[ADJ_LISTS > 1 ? from.range : 0];
    next = {adj_list.edge(at), adj_list.neighbour(at), tail.depth + 1};
    return !adj_list.repeats((u32)tail.node, next.neighbour);
  }
};

// or back along the arcs of an earlier BFS.

struct ReversedArcs {
  const Buffer<NodeState>& nodes;
  const Buffer<Arc>& arcs;

  FN void enqueue(Run run, const Buffer<FrontierRow>& queue, Cursor& cursor, u64 node,
                  u32 row) const {
    const NodeState* const before = find_node(nodes, run.launch.epoch, node);
    if (!before) return;
    if (FrontierRow* pushed = push(run, queue, cursor, before->first_link, (u32)before->links)) {
      pushed->tail = row;
      pushed->range = before - nodes.rows;
    }
  }

  FN bool read(const FrontierRow& from, u32 at, const NodeState&, Step& next) const {
    const Arc& arc = arcs.rows[((const u32*)arcs.index)[at]];
    next = {arc.edge, nodes.rows[arc.tail ^ arc.head ^ from.range].node, arc.level};
    return true;
  }
};

// A counting sort makes the lists for ReversedArcs. The BFS counts, and these two finish.

FN void allocate_links(NodeState& row, u64& used) {
  row.links = row.first_link = reserve(&used, 0, (u32)row.links);
}

template <bool BOTH_WAYS>
FN void link(const Buffer<NodeState>& nodes, const Buffer<Arc>& arcs, u32 at) {
  const Arc& arc = arcs.rows[at];
  u32* const lists = (u32*)arcs.index;
  lists[fetch_add(&nodes.rows[arc.head].links, 1)] = at;
  if (BOTH_WAYS && arc.tail != arc.head) lists[fetch_add(&nodes.rows[arc.tail].links, 1)] = at;
}

FN void set_flag(u32& word) {
  if (!load(&word)) atomic_or(&word, 1);
}

template <bool BOTH_WAYS, class Edges> struct MultiSourceBfs {
  Run run;
  const Buffer<NodeState>& nodes;
  u64& node_count;
  const Buffer<FrontierRow>& queue;
  Cursor& cursor;
  const Buffer<Arc>& arcs;
  u64& arc_count;
  Edges edges;
  i64 least_hops, most_hops;
  bool linked;

  FN void seed(u64 node) const { visit(node, 0, NO_ROW, NO_ROW); }

  // `allowed(tail, edge, head, hop, level)` says whether an arc may be taken.
  template <class Allowed> FN void step(const FrontierRow& from, u32 at, Allowed allowed) const {
    NodeState& tail = nodes.rows[from.tail];
    const u32 hop = tail.depth + 1;
    Step next;
    if (!edges.read(from, at, tail, next)) return;
    if (!allowed(tail.node, next.edge, next.neighbour, hop, next.level)) return;
    const u32 root = tail.depth ? tail.root : from.tail;
    const Found<NodeState> found = visit(next.neighbour, hop, root, branch_of(tail));
    if (!found.row) return;
    NodeState& head = *found.row;
    set_flag(tail.touched);
    set_flag(head.touched);

    // If both ends can take a relationship, it belongs to the shallower, or else the lesser.
    const bool behind = BOTH_WAYS && head.depth < tail.depth;
    const bool beside = BOTH_WAYS && head.depth == tail.depth && head.node < tail.node;
    const bool taken =
        (behind || beside) && allowed(head.node, next.edge, tail.node, head.depth + 1, next.level);
    const bool ends = least_hops <= 1 || (hop >= least_hops && !(behind && taken));
    if (ends && load(&head.arrival) < ~(u64)hop) atomic_max(&head.arrival, ~(u64)hop);
    if (taken) return;

    if (BOTH_WAYS && !found.inserted) record_cycle(tail, head);
    if (Arc* arc = append(run, arcs, arc_count)) {
      *arc = {next.edge, from.tail, (u32)(&head - nodes.rows), next.level};
    }
    if (linked) fetch_add(&head.links, 1);
    if (linked && BOTH_WAYS && &head != &tail) fetch_add(&tail.links, 1);
  }

  FN Found<NodeState> visit(u64 node, u32 depth, u32 root, u32 branch) const {
    const u64 arrival = depth && depth >= least_hops ? ~(u64)depth : 0;
    const Found<NodeState> found = find_or_add(
        run, nodes, node_count, run.launch.epoch, mix_bits(node),
        [&](const NodeState& row) { return row.node == node; },
        [&](NodeState& row) {
          row = {node, arrival, 0, 0, depth, depth > 0, root, branch, NO_ROW, 0};
        });
    if (found.inserted && depth < most_hops) {
      edges.enqueue(run, queue, cursor, node, found.row - nodes.rows);
    }
    return found;
  }

  FN u32 branch_of(const NodeState& row) const {
    return row.depth == 1 ? &row - nodes.rows : row.branch;
  }
  FN NodeState& seed_of(NodeState& row) const { return row.depth ? nodes.rows[row.root] : row; }

  // A BFS returns to a seed that is joined to another, or that would outlast the removal of leaves
  // from what was walked: it lies on a cycle, or between two. Each edge outside the tree tells.
  FN void record_cycle(NodeState& a, NodeState& b) const {
    NodeState& seed = seed_of(a);
    if (&seed != &seed_of(b) || !a.depth || !b.depth || branch_of(a) != branch_of(b)) {
      set_flag(seed.returns);
      set_flag(seed_of(b).returns);
    } else if (&a != &b && !load(&seed.returns)) {
      const u32 other = compare_and_swap(&seed.cyclic, NO_ROW, branch_of(a));
      if (other != NO_ROW && other != branch_of(a)) set_flag(seed.returns);
    }
  }
};

static_assert(sizeof(NodeState) == 56 && sizeof(Arc) == 24 && sizeof(FrontierRow) == 12);

}  // namespace bfs
