// Where kernels leave the arguments of a user's procedure, and find what it gives.

struct CallBuffer {
  u64* stopped;  // Whether one of its loops passed its limit.
  u64* options;
  bool* seeds;
  const u64* node_bases;  // By table, the number that the procedure has for the first node.
  const u64* results;     // Column after column.
  const u64* result_bases;
  u64 seed_count, result_count;
  void* function;  // On the CPU.

  FN void set(u32 option, f64 value) const { options[option] = bits_of(value); }
  FN void set(u32 option, i64 value) const { options[option] = value; }
  FN void set(u32 option, bool value) const { options[option] = value; }

  FN void seed(u64 node) const { seeds[node_bases[table_of(node)] + (u32)node] = true; }

  FN u64 result(u32 column, u64 entity) const {
    return results[column * result_count + result_bases[table_of(entity)] + (u32)entity];
  }
};

static_assert(sizeof(CallBuffer) == 72);
