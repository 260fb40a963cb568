package stored

import "testing"

func TestANameThatIsUsedAgainOutlivesItsFirstMessage(t *testing.T) {
	var n Names
	n.Add(5000, 1)
	n.Add(5000, 2)
	n.Add(1<<32-1, 3)
	n.Remove(5000, 1)
	if n.Find(5000) != 2 || n.Find(7) != 0 || n.Find(1<<32-1) != 0 {
		t.Errorf("it finds %d, %d and %d", n.Find(5000), n.Find(7), n.Find(1<<32-1))
	}
	n.Remove(5000, 2)
	if n.pages != nil {
		t.Error("it holds memory when it is empty")
	}
}
