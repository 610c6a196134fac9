// What the server's words mean, in a line each.

export const STAGES = { COLD: "no history", SPARSE: "a short or unusual history", DENSE: "a long history" };

export const SOURCES = {
  neighbours: "people who had the same items had this one",
  orders: "bought in one order with the product",
  towers: "the trained model's match",
  content: "similar words and attributes",
  hot: "popular now",
  group: "popular with visitors like this one",
  catalogue: "makes up the number, or was given by the caller",
  exploration: "a new item being tried",
  habit: "the visitor's own, due again",
  history: "the visitor had it",
  pinned: "pinned by a rule",
};

export const TASKS = {
  recommend: "For you",
  alike: "Alike",
  together: "Bought together",
  again: "Buy again",
  trending: "Trending",
};

export const NDCG =
  "NDCG@10 runs from 0 to 1: how near the top of ten places the items came that people really went on to choose.";
