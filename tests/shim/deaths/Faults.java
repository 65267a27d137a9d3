// Faults LIBRARY survive|crash: starts CUDA, recovers from the faults by which a JVM finds a null
// and a full stack, and may then crash in native code.
public class Faults {
    static native void start();

    static native void crash();

    static int recurse(int[] numbers) {
        return numbers.length + recurse(numbers);
    }

    public static void main(String[] arguments) {
        System.load(arguments[0]);
        start();
        for (int[] numbers : new int[][] {null, {}}) {
            try {
                recurse(numbers);
            } catch (NullPointerException | StackOverflowError expected) {
                continue;
            }
        }
        System.out.println("recovered");
        if (arguments[1].equals("crash"))
            crash();
    }
}
